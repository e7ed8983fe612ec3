# yaml-language-server: $schema=schema.json
# Sparse features beside a pretrained sentence model. It needs the embed extra, and downloads 90 MB on its first run.
corpus: {name: banking77}
features:
  - words
  - chars
  - embedding:
      model: Xenova/all-MiniLM-L6-v2
      revision: 751bff37182d3f1213fa05d7196b954e230abad9
      weight: 1.5
# The weight and l2 were chosen on held-out training rows: see docs/embedding.md.
l2: 0.1
