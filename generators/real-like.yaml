# Like tai-b, where 40 to 56% of the flows are 0 and the largest is between 10^3.8 and 10^4.8.
generator: real-like
group: real-like
seed: 2018
slices: 10
slice_size: 20
ranges:
  n: {integers: [20, 100]}
  min_exponent: {reals: [-5.5, -3]}
  max_exponent: {reals: [3.5, 5]}
  spread: {integers: [0, 1000]}
  cluster_size: {integers: [1, 20]}
  cluster_radius: {integers: [10, 200]}
