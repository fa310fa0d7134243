import pytest
import torch as th

from sb3_fruitbot import Muon
from sb3_fruitbot.networks.muon import orthogonalize, orthogonalize_all


def three_steps(optimizer_class, shape, **options):
    th.manual_seed(0)
    parameter = th.zeros(shape, requires_grad=True)
    optimizer = optimizer_class([parameter], **options)
    for _ in range(3):
        parameter.grad = th.randn(shape)
        optimizer.step()
    return parameter.detach()


@pytest.mark.parametrize("shape", [(64,), (7, 128), (16, 3, 2, 2)])
def test_small_parameters_follow_adam(shape):
    th.testing.assert_close(three_steps(Muon, shape, lr=0.01), three_steps(th.optim.Adam, shape, lr=0.01, eps=1e-5))


def test_min_side_decides_what_is_a_matrix():
    adam = three_steps(th.optim.Adam, (19, 32), lr=0.01, eps=1e-5)
    assert [th.allclose(three_steps(Muon, (19, 32), lr=0.01, min_side=side), adam) for side in (19, 20)] == [False, True]


@pytest.mark.skipif(not hasattr(th.optim, "Muon"), reason="this torch has no Muon")
@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_matrices_follow_torchs_muon_to_its_precision(shape):
    ours = three_steps(Muon, shape, lr=0.1, matrix_lr_scale=5, weight_decay=0.5)
    reference = three_steps(th.optim.Muon, shape, lr=0.5, weight_decay=0.5)
    assert (ours - reference).norm() < 0.03 * reference.norm()


def test_matrices_of_one_shape_are_orthogonalised_together_as_they_would_be_apart():
    matrices = [scale * th.randn(shape) for scale in (1, 100) for shape in ((16, 48), (48, 16))] + [th.randn(20, 20)]
    th.testing.assert_close(orthogonalize_all(matrices), list(map(orthogonalize, matrices)), atol=1e-4, rtol=0)


def test_under_autocast_it_orthogonalises_in_bfloat16():
    exact = three_steps(Muon, (32, 64), lr=0.1)
    with th.autocast("cpu", th.bfloat16):
        mixed = three_steps(Muon, (32, 64), lr=0.1)
    assert mixed.dtype == th.float32 and 1e-4 < (mixed - exact).norm() / exact.norm() < 0.05
