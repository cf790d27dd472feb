# The ranges of Liefooghe et al. (2020). params.yaml says how many rows are in use.
# Any change here makes other instances, which must be measured afresh.
generator: knowles-corne
group: knowles-corne
seed: 2020
slices: 10
slice_size: 100
ranges:
  n: {integers: [30, 100]}
  m: {integers: [2, 5]}
  correlation: {reals: [-1, 1]}
  kind: {choices: [uni, rl]}
# The study does not state these; they are the generator's defaults, and only "rl" uses them.
fixed: {overlap: 1.0, min_exponent: -5, max_exponent: 5}
