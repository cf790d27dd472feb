generator: grid
group: grid
seed: 1
slices: 10
slice_size: 10
ranges:
  n: {integers: [17, 24]}
  sparsity: {reals: [0.3, 0.9]}
