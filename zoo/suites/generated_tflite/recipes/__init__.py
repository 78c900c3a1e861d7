"""A template for each builtin operator. Importing a module registers its templates."""

from . import control_flow as control_flow
from . import detection as detection
from . import elementwise as elementwise
from . import images as images
from . import indexing as indexing
from . import movement as movement
from . import products as products
from . import recurrent as recurrent
from . import reductions as reductions
from . import resources as resources
from . import sources as sources
from . import stablehlo_with_kernels as stablehlo_with_kernels
from . import stablehlo_without_kernels as stablehlo_without_kernels
