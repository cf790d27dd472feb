# From the denser flows of nug and sko, through tho, to beyond the sparse and skewed ones of scr and ste.
generator: grid
group: grid
seed: 2018
slices: 10
slice_size: 20
ranges:
  n: {integers: [20, 100]}
  aspect: {reals: [1, 4]}
  sparsity: {reals: [0.3, 0.9]}
  max_flow: {integers: [5, 250]}
  skew: {reals: [1, 6]}
