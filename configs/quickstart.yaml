# yaml-language-server: $schema=schema.json
# Route support messages to queues. Every other key has a default: docs/config.md lists them.
corpus:
  train: ../corpora/support.csv
  text: text
  label: queue
evaluation:
  folds: 5
