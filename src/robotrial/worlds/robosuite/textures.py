"""Drawing surfaces with other textures. These lie on the GPU beside the models' own, which stay as they are."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache

import mujoco
from OpenGL import GL

from robotrial.variations.textures import image
from robotrial.worlds.robosuite.look import Texture, write_for_now

_ROLES = int(mujoco.mjtTextureRole.mjNTEXROLE)
_RGB = int(mujoco.mjtTextureRole.mjTEXROLE_RGB)
_REPEAT = 2.0
"""With this `texrepeat`, MuJoCo repeats a texture once in each metre. A mesh keeps its own texture coordinates."""


@contextmanager
def textures_in_place(textures: Sequence[Texture], context: mujoco.MjrContext) -> Iterator[None]:
    """A context in which MuJoCo draws with these textures, which take the last of its slots.

    The process's OpenGL context must be current.
    """
    with ExitStack() as stack:
        slot = len(context.texture)
        for texture in textures:
            slot -= 1
            materials = texture.materials
            write_for_now(stack, context.texture, slot, _uploaded(texture.name))
            write_for_now(stack, context.textureType, slot, int(mujoco.mjtTexture.mjTEXTURE_2D))
            write_for_now(stack, context.mat_texid, _ROLES * materials + _RGB, slot)
            write_for_now(stack, context.mat_texrepeat.reshape(-1, 2), materials, _REPEAT)
            write_for_now(stack, context.mat_texuniform, materials, True)
        yield


@cache
def _uploaded(name: str) -> int:
    """OpenGL's handle of a texture, which all renderers of the process share."""
    pixels = image(name)
    height, width, _ = pixels.shape
    handle = int(GL.glGenTextures(1))
    GL.glBindTexture(GL.GL_TEXTURE_2D, handle)
    GL.glTexParameteri(GL.GL_TEXTURE_2D, GL.GL_TEXTURE_MIN_FILTER, GL.GL_LINEAR_MIPMAP_LINEAR)
    GL.glTexImage2D(GL.GL_TEXTURE_2D, 0, GL.GL_RGB, width, height, 0, GL.GL_RGB, GL.GL_UNSIGNED_BYTE, pixels)
    GL.glGenerateMipmap(GL.GL_TEXTURE_2D)
    GL.glBindTexture(GL.GL_TEXTURE_2D, 0)
    return handle
