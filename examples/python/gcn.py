"""A graph convolution network in PyTorch, whose sparse layers run in spmx.

    [mpirun -n P] python gcn.py

The graph comes as PyTorch Geometric's `edge_index`, so `data.edge_index`, `data.x` and `data.y` of any of its
data sets can take the place of `make_graph()`. Each rank computes the features of its own nodes.
"""

import torch
import torch.nn.functional as functional

import spmx.torch

# What depends on the constant alone, here the whole normalisation, is computed once.
CONVOLUTION = """
const edges: i64[e, 2]
input x: f32[n, f] on [x, _]
input weight: f32[f, h]
input bias: f32[h]

links = pattern(from_coords(edges, broadcast_to(cast(1, "f32"), [e]), [n, n]) + eye(n))
scale = rsqrt(reduce_sum(links, axis=1, keepdims=true))
out = (links * scale * transpose(scale)) @ (x @ weight) + bias on [x, _]
output out
"""


def convolution(edge_index: torch.Tensor, inputs: int, outputs: int) -> spmx.torch.Module:
    """As GCNConv on a graph with no repeated edges. The parameters' gradients are summed over the ranks."""
    weight = torch.nn.Parameter(torch.nn.init.xavier_uniform_(torch.empty(inputs, outputs)))
    bias = torch.nn.Parameter(torch.zeros(outputs))
    targets_first = edge_index.flip(0).T
    return spmx.torch.Module(CONVOLUTION, {"edges": targets_first, "weight": weight, "bias": bias})


class GCN(torch.nn.Module):
    def __init__(self, edge_index: torch.Tensor, features: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.first = convolution(edge_index, features, hidden)
        self.second = convolution(edge_index, hidden, classes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.second(x=functional.dropout(self.first(x=x).relu(), 0.5, self.training))


def make_graph(nodes: int = 1200, classes: int = 4) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Most edges stay within a class, and a node's own features say little."""
    labels = torch.arange(nodes) % classes
    sources = torch.randint(nodes, (6 * nodes,))
    steps = classes * torch.randint(nodes, sources.shape) + (torch.rand(sources.shape) < 0.1)
    edge_index = torch.stack([sources, (sources + steps) % nodes])
    features = torch.randn(nodes, 16) + 0.7 * functional.one_hot(labels, 16)
    return torch.cat([edge_index, edge_index.flip(0)], dim=1), features, labels


def main() -> None:
    torch.manual_seed(0)  # Every rank must start from the same graph and parameters.
    edge_index, features, labels = make_graph()
    model = GCN(edge_index, features.shape[1], 16, int(labels.max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    is_known = torch.rand(len(labels)) < 0.2
    x, y, known = (t.tensor_split(spmx.size())[spmx.rank()] for t in (features, labels, is_known))
    for _ in range(50):
        optimizer.zero_grad()
        share_of_loss = functional.cross_entropy(model(x)[known], y[known], reduction="sum") / is_known.sum()
        share_of_loss.backward()
        optimizer.step()
    with torch.no_grad():
        right = (model.eval()(x).argmax(1) == y)[~known]
    mean = spmx.compile("input right: f32[n]\naccuracy = reduce_mean(right)\noutput accuracy")
    accuracy = mean(right=spmx.shard(right))["accuracy"]
    if spmx.rank() == 0:
        print(f"accuracy: {accuracy:.3f}")


if __name__ == "__main__":
    main()
