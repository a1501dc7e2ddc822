format: jb-book
root: book/welcome
parts:
  - caption: Start
    numbered: 1
    chapters:
  - caption: BasClu
    numbered: 1
    chapters:
  - caption: Clustering today's data
    numbered: 1
    chapters:
  - caption: scBoolSeq
    numbered: 1
    chapters:
  - caption: Boolean networks
    numbered: 1
    chapters:
  - caption: Manual
    chapters:
      - file: book/figures
      - file: book/glossary
      - file: book/references
