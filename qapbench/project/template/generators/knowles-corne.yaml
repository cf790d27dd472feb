generator: knowles-corne
group: knowles-corne
seed: 1
slices: 10
slice_size: 20
ranges:
  n: {integers: [17, 24]}
  m: {integers: [2, 3]}
  correlation: {reals: [-1, 1]}
  kind: {choices: [uni, rl]}
