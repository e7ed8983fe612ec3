# yaml-language-server: $schema=schema.json
# Does a prepositional phrase attach to the verb or to the noun? The classic templates over four head words.
# The penalty is chosen on the dev split, and the figures are for the test split.
corpus: {name: ppattach}
features:
  - category: {column: verb}
  - category: {column: noun1}
  - category: {column: prep}
  - category: {column: noun2}
  - conjunction: {columns: [verb, prep]}
  - conjunction: {columns: [noun1, prep]}
  - conjunction: {columns: [prep, noun2]}
  - conjunction: {columns: [verb, noun1]}
  - conjunction: {columns: [verb, noun1, prep]}
  - conjunction: {columns: [verb, prep, noun2]}
  - conjunction: {columns: [noun1, prep, noun2]}
  - conjunction: {columns: [verb, noun1, prep, noun2]}
  - shape: {column: noun1}
  - shape: {column: noun2}
weighting: binary
min_count: 1
compare:
  l2: [1, 4, 2, 0.5, 0.25]
