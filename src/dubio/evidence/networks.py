"""A timm or transformers model, with all its weights, as one function from pictures to feature maps."""

import copy
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from math import ceil
from types import ModuleType
from typing import TYPE_CHECKING, Any

from dubio.errors import InputError
from dubio.evidence.encoder_files import CONFIG, WEIGHTS, EncoderFiles, cause_of
from dubio.extras import require
from dubio.messages import listed

if TYPE_CHECKING:
    from torch import Tensor, nn

_PREPROCESSOR = "preprocessor_config.json"
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)
_USUAL_SIDE = 224
#: What timm must know of saved weights in order to load them. Where they came from is left out.
_TIMM_KEYS = ("input_size", "fixed_input_size", "num_classes", "label_offset", "first_conv", "classifier")
_REMEDY = "Choose an encoder of images, such as timm/resnet18.a1_in1k or facebook/dinov2-small."


@dataclass(frozen=True, kw_only=True)
class Habits:
    """The pictures that a network was trained on."""

    channels: int
    #: Of values in [0, 1], for each channel or for all.
    mean: Sequence[float]
    std: Sequence[float]
    #: The height and width that it was trained on, and whether it is built for those alone.
    size: tuple[int, int]
    fixed_size: bool


@dataclass(frozen=True, kw_only=True)
class Network(Habits):
    module: "nn.Module"
    #: From normalised pictures (N, C, H, W) to the chosen stages, each (N, features, ...).
    stages: Callable[["Tensor"], list["Tensor"]]


def load_network(files: EncoderFiles) -> Network:
    config = files.json(CONFIG)
    return _timm_stages(files, config) if is_timm(config) else _transformers_stages(files, config)


def is_timm(config: dict[str, Any]) -> bool:
    """Whether a config is timm's. If not, it is transformers'."""
    if "architecture" not in config and "model_type" not in config:
        raise InputError(f"its {CONFIG} is neither timm's nor transformers'. {_REMEDY}")
    return "architecture" in config


@contextmanager
def refusing_unusable() -> Iterator[None]:
    """For loading a network and trying it out."""
    try:
        with quietly():
            yield
    except InputError:
        raise
    except Exception as error:  # the libraries raise every kind on a model that they cannot use
        raise InputError(
            f"it cannot be used ({cause_of(error)}). If its files are damaged, save or download them "
            "again. Otherwise choose another encoder, such as timm/resnet18.a1_in1k."
        ) from error


@contextmanager
def quietly() -> Iterator[None]:
    """Without the libraries' warnings and log lines."""
    previous = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(previous)


def _chosen(count: int) -> list[int]:
    """The stages at a quarter, half and three quarters of the depth. The last ones serve the model's task."""
    return sorted({ceil(count * quarter / 4) - 1 for quarter in (1, 2, 3)})


def timm_network(config: dict[str, Any], files: EncoderFiles | None, **options: object) -> Any:
    """The model of a config, with the weights in `files`. With none they are random, and nothing is read."""
    timm = require("timm", extra="torch", purpose="an encoder")
    architecture = config["architecture"]
    if not timm.is_model(architecture):
        raise InputError(f"timm {timm.__version__} has no architecture {architecture}. Upgrade timm.")
    saved = config.get("pretrained_cfg", config)
    source = {key: saved[key] for key in _TIMM_KEYS if key in saved}
    if files is not None:
        files.weights()
        source["file"] = str(files.path(WEIGHTS))
    arguments = dict(config.get("model_args") or {})
    source["num_classes"] = arguments.pop("num_classes", config.get("num_classes", source.get("num_classes")))
    if "global_pool" in config:
        arguments.setdefault("global_pool", config["global_pool"])
    # The last two are named so that the saved arguments cannot bring in weights from elsewhere.
    return timm.create_model(
        architecture,
        pretrained=files is not None,
        pretrained_cfg=source,
        **arguments | options,
        pretrained_cfg_overlay=None,
        checkpoint_path="",
    )


def timm_habits(config: dict[str, Any]) -> Habits:
    saved, arguments = config.get("pretrained_cfg", config), config.get("model_args") or {}
    channels, height, width = saved.get("input_size", (3, _USUAL_SIDE, _USUAL_SIDE))
    return Habits(
        channels=arguments.get("in_chans", channels),
        mean=saved.get("mean", _IMAGENET_MEAN),
        std=saved.get("std", _IMAGENET_STD),
        size=_pair(arguments.get("img_size", (height, width))),
        fixed_size=saved.get("fixed_input_size", False),
    )


def _timm_stages(files: EncoderFiles, config: dict[str, Any]) -> Network:
    # timm checks that no weight is missing only when it makes the whole model.
    depth = len(timm_network(config, files).feature_info)
    module = timm_network(config, files, features_only=True, out_indices=_chosen(depth))
    channel_axis = -1 if getattr(module, "output_fmt", None) == "NHWC" else 1
    return Network(
        module=module,
        stages=lambda pictures: [stage.movedim(channel_axis, 1) for stage in module(pictures)],
        **vars(timm_habits(config)),
    )


def transformers_network(config: dict[str, Any], files: EncoderFiles | None) -> Any:
    """As `timm_network`. Of a model of images and text, it is the part that reads images."""
    transformers, settings = _transformers_settings(config)
    if files is None:
        module = transformers.AutoModel.from_config(settings, trust_remote_code=False)
    else:
        files.weights()
        module = _with_all_weights(transformers, files)
    return getattr(module, "vision_model", module)


def transformers_habits(config: dict[str, Any], files: EncoderFiles) -> Habits:
    _, settings = _transformers_settings(config)
    settings = getattr(settings, "vision_config", settings)
    has_preprocessor = files.repository or (files.folder / _PREPROCESSOR).exists()
    preprocessor = files.json(_PREPROCESSOR) if has_preprocessor else {}
    built_for = getattr(settings, "image_size", None)
    channels = getattr(settings, "num_channels", 3)
    normalised = preprocessor.get("do_normalize", True)
    return Habits(
        channels=channels,
        mean=preprocessor.get("image_mean", _IMAGENET_MEAN[:channels]) if normalised else [0],
        std=preprocessor.get("image_std", _IMAGENET_STD[:channels]) if normalised else [1],
        size=_pair(_cropped_size(preprocessor) or built_for or _USUAL_SIDE),
        fixed_size=built_for is not None,
    )


def _transformers_stages(files: EncoderFiles, config: dict[str, Any]) -> Network:
    habits = transformers_habits(config, files)
    module = transformers_network(config, files)

    def stages(pictures: "Tensor") -> list["Tensor"]:
        states = module(pixel_values=pictures, output_hidden_states=True).hidden_states
        return [features_first(states[index], square=habits.fixed_size) for index in _chosen(len(states))]

    return Network(module=module, stages=stages, **vars(habits))


def _transformers_settings(config: dict[str, Any]) -> tuple[ModuleType, Any]:
    """The library, and the config as its own class, if that is of an encoder of images."""
    transformers = require("transformers", extra="torch", purpose="an encoder")
    model_type = config["model_type"]
    if model_type not in transformers.CONFIG_MAPPING:
        raise InputError(
            f"transformers {transformers.__version__} has no model of type {model_type}, and code that "
            "comes with a model is never run. Upgrade transformers, or choose another encoder."
        )
    settings = transformers.CONFIG_MAPPING[model_type].from_dict(copy.deepcopy(config))
    if settings.is_encoder_decoder or not _takes_images(transformers, settings):
        raise InputError(f"it is a {model_type} model, which is no encoder of images. {_REMEDY}")
    return transformers, settings


def _takes_images(transformers: ModuleType, config: Any) -> bool:
    model = transformers.MODEL_MAPPING.get(type(config), None)
    return hasattr(config, "vision_config") or getattr(model, "main_input_name", None) == "pixel_values"


def _with_all_weights(transformers: ModuleType, files: EncoderFiles) -> Any:
    """transformers itself would leave missing weights random. A pooler comes after all the stages."""
    with _without_progress_bar(transformers):
        module, outcome = transformers.AutoModel.from_pretrained(
            str(files.folder), use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
    unused = ("pooler.", "mask_token", "num_batches_tracked")
    if missing := sorted(key for key in outcome["missing_keys"] if not any(part in key for part in unused)):
        raise InputError(f"its weights lack {listed(missing, 3)}. Save or download the whole model again.")
    return module


def under_present_names(module: Any, weights: dict[str, "Tensor"]) -> dict[str, "Tensor"]:
    """Weights of a transformers model, as an earlier release named them. Those that it lacks stay absent."""
    transformers = require("transformers", extra="torch", purpose="an encoder")
    with quietly(), _without_progress_bar(transformers):
        loaded, outcome = type(module).from_pretrained(
            None, config=module.config, state_dict=weights, output_loading_info=True
        )
    return {key: value for key, value in loaded.state_dict().items() if key not in outcome["missing_keys"]}


@contextmanager
def _without_progress_bar(transformers: ModuleType) -> Iterator[None]:
    with ExitStack() as stack:
        if transformers.logging.is_progress_bar_enabled():
            transformers.logging.disable_progress_bar()
            stack.callback(transformers.logging.enable_progress_bar)
        yield


def features_first(state: "Tensor", *, square: bool) -> "Tensor":
    """Tokens come with their features last, and so do some models' square maps."""
    is_last = state.ndim == 3 or (square and state.shape[1] == state.shape[2] != state.shape[3])
    return state.movedim(-1, 1) if is_last else state


def _cropped_size(preprocessor: dict[str, Any]) -> Any:
    return preprocessor.get("crop_size") if preprocessor.get("do_center_crop") else None


def _pair(size: Any) -> tuple[int, int]:
    """A height and a width, from any of the ways in which a config gives them."""
    if isinstance(size, dict):
        return size["height"], size["width"]
    return (size, size) if isinstance(size, int) else (size[0], size[1])
