# yaml-language-server: $schema=schema.json
# Chinese headlines in 10 sections. The default tokeniser needs no word segmenter.
corpus: {name: thucnews20k}
