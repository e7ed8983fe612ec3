# yaml-language-server: $schema=schema.json
# Usenet posts in 20 groups, with the defaults, scored on the test split.
corpus: {name: 20newsgroups}
