# yaml-language-server: $schema=schema.json
# Thirty labelled messages, 390 unlabelled ones and a few words for each queue. docs/few-labels.md is the tutorial.
corpus:
  train: ../corpora/support_few_labels.csv
  text: text
  label: queue
unlabelled: true
keywords:
  account: [password, log in, email address, profile]
  billing: [invoice, charged, payment]
  delivery: [parcel, courier, tracking]
  returns: [return, exchange, send back]
  sales: [quote, in stock, discount]
  technical: [app, update, error, wifi]
# With the embed extra, a sentence model can help with the labelling. The saved model does not need it.
# teacher: Xenova/all-MiniLM-L6-v2
