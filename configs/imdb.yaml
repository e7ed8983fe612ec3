# yaml-language-server: $schema=schema.json
# Long reviews with two labels: word trigrams catch phrases such as "not worth watching".
# Held-out training rows chose these features over separate n-gram blocks, skip-grams, negation and word pairs.
corpus: {name: imdb}
features:
  - words: {ngrams: [1, 3]}
