"""Small checkpoints with seeded random weights, made and saved by lerobot's own classes."""

import torch
from lerobot.configs.types import FeatureType, NormalizationMode, PolicyFeature
from lerobot.policies.factory import get_policy_class, make_policy_config, make_pre_post_processors

IMAGE = {"observation.image": (3, 96, 96)}
AGENT = {"observation.state": (2,)}
KEYPOINTS = {"observation.environment_state": (16,)}

LANGUAGE_MODEL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
_STANDARDISED = dict.fromkeys(("STATE", "ENV", "ACTION"), NormalizationMode.MEAN_STD)
_ACT = {
    "pretrained_backbone_weights": None,
    "dim_model": 32,
    "n_heads": 2,
    "dim_feedforward": 32,
    "n_encoder_layers": 1,
    "n_vae_encoder_layers": 1,
    "chunk_size": 9,
}
SETTINGS = {
    "act": _ACT | {"n_action_steps": 7},
    "ensembling": _ACT | {"n_action_steps": 1, "temporal_ensemble_coeff": 0.01, "normalization_mapping": _STANDARDISED},
    "diffusion": {
        "pretrained_backbone_weights": None,
        "down_dims": (16, 32),
        "diffusion_step_embed_dim": 16,
        "num_train_timesteps": 5,
        "horizon": 8,
        "n_action_steps": 5,
    },
    "vqbet": {
        "pretrained_backbone_weights": None,
        "gpt_input_dim": 32,
        "gpt_output_dim": 32,
        "gpt_hidden_dim": 32,
        "gpt_n_layer": 1,
        "gpt_n_head": 2,
        "vqvae_embedding_dim": 16,
        "vqvae_enc_hidden_dim": 16,
        "action_chunk_size": 3,  # Shorter than its history of 5.
        "bet_softmax_temperature": 1.0,
    },
    "smolvla": {
        "num_vlm_layers": 2,
        "resize_imgs_with_padding": (64, 64),
        "chunk_size": 8,
        "n_action_steps": 6,
        "num_steps": 3,
        "expert_width_multiplier": 0.5,
        "pad_language_to": "longest",
    },
    "tdmpc": {"latent_dim": 8, "mlp_dim": 16, "n_gaussian_samples": 16, "n_pi_samples": 4, "n_elites": 4},
}


def save_checkpoint(folder, kind, inputs, action_size=2, low=0.0, high=512.0, **settings):
    """Save a policy of a kind in `SETTINGS`, or of a plug-in's type. Its states and actions span `low` to `high`."""
    settings = SETTINGS.get(kind, {}) | settings
    if kind == "smolvla":
        settings["vlm_model_name"] = str(_save_language_model(folder.with_name(f"{folder.name}_vlm")))

    config = make_policy_config(
        "act" if kind == "ensembling" else kind,
        device="cpu",
        push_to_hub=False,
        input_features={name: PolicyFeature(_type_of(name), shape) for name, shape in inputs.items()},
        output_features={"action": PolicyFeature(FeatureType.ACTION, (action_size,))},
        **settings,
    )
    torch.manual_seed(0)
    model = get_policy_class(config.type)(config)
    if kind == "vqbet":
        _fill_codebook(model)
    if kind == "ensembling":
        _teach_to_chase(model)

    statistics = {name: _statistics(shape, low, high) for name, shape in (inputs | {"action": (action_size,)}).items()}
    model.save_pretrained(folder)
    for processor in make_pre_post_processors(config, dataset_stats=statistics):
        processor.save_pretrained(folder)
    return folder


def _type_of(name):
    if "image" in name:
        return FeatureType.VISUAL
    if name == "observation.environment_state":
        return FeatureType.ENV
    return FeatureType.STATE


def _statistics(shape, low, high):
    if len(shape) == 3:
        return _statistics_between(torch.zeros(3, 1, 1), torch.ones(3, 1, 1))
    return _statistics_between(torch.zeros(shape) + torch.tensor(low), torch.zeros(shape) + torch.tensor(high))


def _statistics_between(low, high):
    return {"min": low, "max": high, "q01": low, "q99": high, "mean": (low + high) / 2, "std": (high - low) / 3}


def _fill_codebook(model):
    """Stand in for the first phase of training, so that the code which is drawn decides the action."""
    quantiser = model.vqbet.action_head.vqvae_model
    quantiser.discretized.fill_(True)
    for layer in quantiser.vq_layer.layers:
        layer._codebook.embed.normal_(std=5)


def _teach_to_chase(model):
    """Train ACT to go for the middle of PushT's keypoints. An average of random actions would stand still."""
    optimiser = torch.optim.Adam(model.parameters(), lr=3e-3)
    chunk_size = model.config.chunk_size
    for _ in range(60):
        middles = torch.randn(32, 2)
        batch = {
            "observation.state": torch.randn(32, 2),
            "observation.environment_state": middles.repeat(1, 8),
            "action": middles[:, None].repeat(1, chunk_size, 1),
            "action_is_pad": torch.zeros(32, chunk_size, dtype=torch.bool),
        }
        loss, _ = model.forward(batch)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


def _save_language_model(folder):
    """SmolVLM's own tokenizer and architecture, at a thousandth of its size."""
    from transformers import AutoConfig, AutoProcessor

    config = AutoConfig.from_pretrained(LANGUAGE_MODEL)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config.text_config.update(sizes | {"num_key_value_heads": 2, "head_dim": 16})
    config.vision_config.update(sizes | {"image_size": 64})
    config.save_pretrained(folder)
    AutoProcessor.from_pretrained(LANGUAGE_MODEL).save_pretrained(folder)
    return folder
