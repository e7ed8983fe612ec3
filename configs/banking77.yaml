# yaml-language-server: $schema=schema.json
# Questions to a bank in 77 intents, with the defaults, scored on the test split.
corpus: {name: banking77}
