# yaml-language-server: $schema=schema.json
# Every solver on one problem, kept small for those that hold a dense matrix. See Convergence in the report.
corpus: {train: ../corpora/support.csv, text: text, label: queue}
features: [words]
select: {by: chi2, keep: 150}
l2: 0.1
threads: 1 # One fit at a time, so that the clocks are fair.
evaluation: {held_out: 0.25}
compare:
  solver: [lbfgs, dual, owlqn, pss, newton-cg, irls, bfgs, dfp, gd, gis, iis]
