"""qapbench's own: cost-sensitive trees and kernel ridge, on features that evaluate no solution."""

from qapbench.selectors import RegretSelector as Selector
