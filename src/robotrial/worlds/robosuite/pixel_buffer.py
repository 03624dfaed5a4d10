"""Reading an image from OpenGL in two parts, between which the GPU draws and the process is free."""

import ctypes

import mujoco
import numpy as np
from OpenGL import GL

_FROM_START = ctypes.c_void_p(0)


class PixelBuffer:
    """A place on the GPU for one image. Each method needs the same OpenGL context to be current."""

    def __init__(self, size: tuple[int, int]) -> None:
        """`size` is the image's width and height."""
        self.size = size
        width, height = size
        self._num_bytes = height * width * 3

        self._buffer = GL.glGenBuffers(1)
        GL.glBindBuffer(GL.GL_PIXEL_PACK_BUFFER, self._buffer)
        GL.glBufferData(GL.GL_PIXEL_PACK_BUFFER, self._num_bytes, None, GL.GL_STREAM_READ)
        GL.glBindBuffer(GL.GL_PIXEL_PACK_BUFFER, 0)

    def fill(self, context: mujoco.MjrContext) -> None:
        """Have the GPU copy MuJoCo's offscreen image here once it is drawn, and do not wait for that."""
        corners = (0, 0, *self.size)
        GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, context.offFBO)
        GL.glReadBuffer(GL.GL_COLOR_ATTACHMENT0)
        if context.offSamples:  # A pixel's samples are averaged on their way into a second framebuffer.
            GL.glBindFramebuffer(GL.GL_DRAW_FRAMEBUFFER, context.offFBO_r)
            GL.glDrawBuffer(GL.GL_COLOR_ATTACHMENT0)
            GL.glBlitFramebuffer(*corners, *corners, GL.GL_COLOR_BUFFER_BIT, GL.GL_NEAREST)
            GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, context.offFBO_r)

        GL.glBindBuffer(GL.GL_PIXEL_PACK_BUFFER, self._buffer)
        GL.glReadPixels(*corners, GL.GL_RGB, GL.GL_UNSIGNED_BYTE, _FROM_START)
        GL.glBindBuffer(GL.GL_PIXEL_PACK_BUFFER, 0)
        mujoco.mjr_restoreBuffer(context)
        GL.glFlush()

    def read(self) -> np.ndarray:
        """(height, width, 3) uint8: wait for the image, and return it with its bottom row first."""
        width, height = self.size
        image = np.empty((height, width, 3), dtype=np.uint8)
        GL.glBindBuffer(GL.GL_PIXEL_PACK_BUFFER, self._buffer)
        GL.glGetBufferSubData(GL.GL_PIXEL_PACK_BUFFER, 0, self._num_bytes, image)
        GL.glBindBuffer(GL.GL_PIXEL_PACK_BUFFER, 0)
        return image

    def free(self) -> None:
        """Give the memory back."""
        GL.glDeleteBuffers(1, [self._buffer])
