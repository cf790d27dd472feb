# Like dre, whose entries go up to 10. The optimum is planted, so every row has a proven best cost.
generator: drezner
group: drezner
seed: 2018
slices: 10
slice_size: 20
ranges:
  n: {integers: [20, 100]}
  aspect: {reals: [1, 2.5]}
  max_distance: {integers: [5, 20]}
  max_flow: {integers: [5, 20]}
