"""The training loop, with checkpoints."""

from pathlib import Path

import torch
from tqdm import trange

from training.dataset import TrainingData
from training.losses import Losses, Objective
from training.muon import Muon
from training.network import SpeakerNetwork
from training.recipe import Recipe
from training.simulation import ConversationSimulator
from vqlive.system.atomic_write import replace_atomically

_WARM_UP_STEPS = 100
_CHECKPOINT_STEPS = 1000
_REPORT_STEPS = 100
_STATE_CARRYOVER_PROBABILITY = 0.7

Stateful = torch.nn.Module | torch.optim.Optimizer


def _create_optimizers(
    network: SpeakerNetwork, objective: Objective, recipe: Recipe
) -> list[torch.optim.Optimizer]:
    """Use Muon for the hidden layers' matrices, and AdamW for everything else."""
    hidden_layers = network.layers[max(1, recipe.frozen_layer_count) :]
    matrices = [*(layer.weight for layer in hidden_layers), network.projection.weight]
    excluded_ids = set(map(id, [*matrices, *network.whitening.parameters()]))
    adamw_parameters = [
        parameter for parameter in network.parameters() if id(parameter) not in excluded_ids
    ]
    return [
        Muon(matrices, recipe.learning_rate, recipe.weight_decay),
        torch.optim.AdamW(
            [*adamw_parameters, *objective.parameters()],
            weight_decay=recipe.weight_decay / 2,
            fused=True,
        ),
    ]


def _save_checkpoint(path: Path, next_step: int, components: list[Stateful]) -> None:
    checkpoint = [next_step, *(component.state_dict() for component in components)]
    with replace_atomically(path, is_private=False) as temporary_path:
        torch.save(checkpoint, temporary_path)


def _load_checkpoint(path: Path, components: list[Stateful], device: str) -> int:
    """Restore `components`, and return the index of the next step."""
    next_step, *states = torch.load(path, device)
    for component, state in zip(components, states, strict=True):
        component.load_state_dict(state)
    return next_step


def train_network(
    network: SpeakerNetwork, data: TrainingData, recipe: Recipe, checkpoint_path: Path
) -> None:
    """Train in place, on a GPU if there is one, resuming from `checkpoint_path` if it exists."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.set_float32_matmul_precision("high")
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    with torch.device(device):
        simulator = ConversationSimulator(data, recipe)
        objective = Objective(simulator.class_count, recipe)
    network.to(device)
    network.layers[: recipe.frozen_layer_count].requires_grad_(False)
    if device == "cuda":
        network.run_layers = torch.compile(network.run_layers)
    optimizers = _create_optimizers(network, objective, recipe)
    components = [network, objective, *optimizers]
    first_step = 0
    if checkpoint_path.exists():
        first_step = _load_checkpoint(checkpoint_path, components, device)
        torch.manual_seed(first_step)
    recurrent_state = None
    mean_losses = torch.zeros(len(Losses._fields), device=device)
    progress_bar = trange(first_step, recipe.step_count, mininterval=10)
    for step in progress_bar:
        progress = step / recipe.step_count
        with torch.device(device):
            batch = simulator.draw_batch()
        outputs = network(batch.band_powers.flatten(0, 1), recurrent_state)
        with torch.device(device):
            losses = objective(network, outputs, batch, progress)
        total_loss = (
            losses.speaker
            + recipe.pair_loss_weight * losses.pair
            + recipe.count_loss_weight * losses.count
        )
        total_loss.backward()
        # Linear warm-up, then linear decay.
        learning_rate = recipe.learning_rate * min((step + 1) / _WARM_UP_STEPS, 1.01 - progress)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate
            optimizer.step()
            optimizer.zero_grad()
        # Most rows start from a previous row's final state, as they would in a long stream.
        recurrent_state = outputs.recurrent_state.detach()
        is_carried_over = torch.rand_like(recurrent_state[..., :1]) < _STATE_CARRYOVER_PROBABILITY
        recurrent_state = recurrent_state.where(is_carried_over, 0)
        mean_losses += torch.stack(losses).detach() / _REPORT_STEPS
        if (step + 1) % _REPORT_STEPS == 0:
            losses_by_name = dict(zip(Losses._fields, mean_losses.tolist(), strict=True))
            progress_bar.set_postfix(losses_by_name, refresh=False)
            mean_losses.zero_()
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == recipe.step_count:
            _save_checkpoint(checkpoint_path, step + 1, components)
    network.eval()
