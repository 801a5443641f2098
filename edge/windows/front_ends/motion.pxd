cimport cython
from libc cimport math

from edge.windows.front_ends.base cimport FrontEnd
from edge.windows.hop cimport Hop

cdef Py_ssize_t _SPAN, _SLOW, _FAST, _FAST_SPAN, _PARTS
cdef double[180] _WEIGHTS


cdef class Motion(FrontEnd):
    cdef double _power_floor, _vertical_floor, _least_g, _most_g

    @cython.locals(span='double[60]', horizontal='double[24]', vertical='double[8]', x=double, y=double, z=double)
    cpdef bint compute(self, Hop hop, double[::1] frame)

    @cython.final
    cdef inline double _loudness(self, double power) noexcept


@cython.locals(at=Py_ssize_t)
cdef (double, double, double) _project(double* span, Py_ssize_t row, Py_ssize_t first) noexcept

@cython.locals(x=double, y=double, z=double)
cdef void _split(double* span, double up_x, double up_y, double up_z, double* horizontal, double* vertical) noexcept

cdef double _dot(double* parts, int part, int other) noexcept
