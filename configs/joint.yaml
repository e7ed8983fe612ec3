# yaml-language-server: $schema=schema.json
# A joint feature f(x, y) has one weight for all labels. The report lists it among the strongest features.
corpus: {train: ../corpora/support.csv, text: text, label: queue}
plugins: [support_features.py]
features: [words, names_the_label]
l2: 0.1
ablate: true
