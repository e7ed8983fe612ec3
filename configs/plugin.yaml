# yaml-language-server: $schema=schema.json
# Does a feature function of your own add anything to words?
corpus: {train: ../corpora/support.csv, text: text, label: queue}
plugins: [support_features.py]
compare:
  features:
    words: [words]
    words and plug-ins: [words, {opening: {length: 2}}, amounts]
