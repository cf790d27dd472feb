# Like tai-a and rou, whose entries run from 0 to 99. Fewer distinct values make more ties.
generator: uniform
group: uniform
seed: 2018
slices: 10
slice_size: 20
ranges:
  n: {integers: [20, 100]}
  max_distance: {integers: [9, 108]}
  max_flow: {integers: [9, 108]}
