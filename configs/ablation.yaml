# yaml-language-server: $schema=schema.json
# What does each feature function add, and would more rows help?
corpus: {train: ../corpora/support.csv, text: text, label: queue}
features:
  - words
  - chars
  - category: {column: channel}
ablate: true
learning_curve: true
