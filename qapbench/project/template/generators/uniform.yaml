generator: uniform
group: uniform
seed: 1
slices: 10
slice_size: 10
ranges:
  n: {integers: [17, 24]}
  max_flow: {integers: [9, 99]}
