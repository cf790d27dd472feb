generator: uniform
group: uniform
seed: 1
slices: 1
slice_size: 2
ranges:
  n: {integers: [7, 8]}
