"""A matrix product and its sum on tinygrad's HIP backend, which opens HIP with dlopen."""

import sys

from tinygrad import Tensor

SIZE = 32
left = [[float((row * column) % 5) for column in range(SIZE)] for row in range(SIZE)]
right = [[float((row + column) % 3) for column in range(SIZE)] for row in range(SIZE)]
expected = [
    [sum(row[k] * right[k][column] for k in range(SIZE)) for column in range(SIZE)]
    for row in left
]

product = (Tensor(left) @ Tensor(right)).realize()  # launches 1
total = product.sum().item()  # launches 1
if product.tolist() != expected or total != sum(map(sum, expected)):
    sys.exit("FAIL")
print("PASS")
