cimport cython
from libc cimport math

cdef int _SPACE, _TAB, _NUMBER, _NOT_A_NUMBER, _PLUS, _MINUS, _POINT, _CARET, _UNDERSCORE
cdef int _ZERO, _NINE, _A, _E, _X, _Z

cdef bint _is_digit(int byte) noexcept
cdef int _lower(int byte) noexcept
cdef bint _is_in_word(int byte) noexcept


@cython.final
cdef class LineScanner:
    cdef Py_ssize_t _start, _end
    cdef double _value
    cdef bytes _text, _last
    cdef double[::1] numbers
    cdef unsigned char[::1] _template

    @cython.locals(at=Py_ssize_t, after=Py_ssize_t, size=Py_ssize_t, count=Py_ssize_t)
    @cython.locals(before=int, byte=int, same=bint, may_be_number=bint)
    cpdef bytes scan(self, bytes text, Py_ssize_t start, Py_ssize_t end)

    cdef inline int _byte(self, Py_ssize_t at) except -1

    @cython.locals(text=bytes, end=Py_ssize_t)
    @cython.locals(at=Py_ssize_t, first=Py_ssize_t, byte=int, value=double, divisor=double, has_point=bint)
    cdef Py_ssize_t _read_number(self, Py_ssize_t start, int before) except -1

    cdef inline bint _is_part_of_word(self, Py_ssize_t start, int before, bint has_point) except -1

    @cython.locals(at=Py_ssize_t, exponent=int)
    cdef Py_ssize_t _read_exponent(self, Py_ssize_t start) except -1

    @cython.locals(byte=int)
    cdef inline Py_ssize_t _after_sign(self, Py_ssize_t at) except -1
