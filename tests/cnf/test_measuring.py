import torch

from helpers.cnf.measuring import peak_saved_bytes


def test_a_tensor_saved_twice_counts_once():
    x = torch.ones(1000, requires_grad=True)
    assert peak_saved_bytes(lambda: x.sin() + x.cos()) == 4000


def test_a_chain_adds_up_and_a_freed_graph_does_not():
    x = torch.ones(1000, requires_grad=True)
    assert peak_saved_bytes(lambda: x.tanh().tanh().tanh()) == 12_000
    assert peak_saved_bytes(lambda: [x.tanh().sum().item() for _ in range(3)]) == 4000
