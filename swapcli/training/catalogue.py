"""Every model and preset that can be trained."""

from swapcli.errors import UsageError
from swapcli.training.fit_face_model import fit_face_model
from swapcli.training.fit_sketch import fit_sketch
from swapcli.training.recipe import Recipe
from swapcli.training.recipes.compact import CompactFaceSwapperRecipe, CompactTransformerRecipe
from swapcli.training.recipes.encoder import EncoderRecipe
from swapcli.training.recipes.inventor import InventorRecipe
from swapcli.training.recipes.optician import OpticianRecipe
from swapcli.training.recipes.paper import PaperFaceSwapperRecipe, PaperTransformerRecipe
from swapcli.training.recipes.parser import ParserRecipe
from swapcli.training.recipes.polisher import PolisherRecipe
from swapcli.training.recipes.restorer import RestorerRecipe
from swapcli.training.recipes.retoucher import RetoucherRecipe
from swapcli.training.recipes.spotter import SpotterRecipe
from swapcli.training.recipes.witness import BystanderRecipe, WitnessRecipe

RECIPES: dict[tuple[str, str], type[Recipe]] = {
    ("faceswapper", "compact"): CompactFaceSwapperRecipe,
    ("faceswapper", "paper"): PaperFaceSwapperRecipe,
    ("transformer", "compact"): CompactTransformerRecipe,
    ("transformer", "paper"): PaperTransformerRecipe,
    ("restorer", "compact"): RestorerRecipe,
    ("retoucher", "compact"): RetoucherRecipe,
    ("polisher", "compact"): PolisherRecipe,
    ("inventor", "compact"): InventorRecipe,
    ("parser", "compact"): ParserRecipe,
    ("optician", "compact"): OpticianRecipe,
    ("spotter", "compact"): SpotterRecipe,
    ("encoder", "compact"): EncoderRecipe,
    ("witness", "compact"): WitnessRecipe,
    ("bystander", "compact"): BystanderRecipe,
}
CLOSED_FORM = {"face-model": fit_face_model, "sketch": fit_sketch}


def recipe_class(model: str, preset: str) -> type[Recipe]:
    if (model, preset) not in RECIPES:
        raise UsageError(f"the {model} has no {preset} preset")
    return RECIPES[model, preset]
