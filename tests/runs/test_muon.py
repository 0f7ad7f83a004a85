import copy

import torch

from recolab.runs.training.muon import Muon


def test_it_steps_as_pytorchs_muon_and_adamw_do_and_can_go_on():
    torch.manual_seed(0)
    ours = [torch.randn(shape, requires_grad=True) for shape in [(3, 8, 6), (6, 40), (5, 9), (7,)]]
    starts = [weight.detach().clone() for weight in ours]
    theirs = [start.clone().flatten(0, max(start.ndim - 2, 0)).requires_grad_() for start in starts]
    settings = {"lr": 0.1, "weight_decay": 0.05}
    optimizer = Muon(ours, **settings)
    references = [
        torch.optim.Muon(theirs[:3], momentum=0.9, adjust_lr_fn="match_rms_adamw", **settings),
        torch.optim.AdamW(theirs[3:], **settings),
    ]
    for _ in range(3):
        for own, other in zip(ours, theirs, strict=True):
            own.grad = torch.randn_like(own)
            other.grad = own.grad.clone().view_as(other)
        for each in (optimizer, *references):
            each.step()
        state, optimizer = copy.deepcopy(optimizer.state_dict()), Muon(ours, **settings)
        optimizer.load_state_dict(state)
    for own, other, start in zip(ours, theirs, starts, strict=True):
        # Theirs is in bfloat16.
        assert (own - other.view_as(own)).norm() < 0.03 * (own - start).norm()
