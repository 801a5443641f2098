cimport cython

from edge.windows.buffer cimport WindowBuffer
from edge.windows.ring cimport Sample
from edge.windows.symptoms cimport SymptomWatch
from firmware_protocol.packets cimport Packets, PacketTable
from recordings.arrivals cimport Stamped, StampTable


@cython.final
cdef class OpenStream:
    cdef readonly object opened
    cdef readonly list readers
    cdef readonly SymptomWatch watch
    cdef Sample sample
    cdef long long stride

    @cython.locals(reader=WindowBuffer, lifeless=bint)
    cdef void add(self, long long index, double time_s, double arrival_s)

    @cython.locals(within='long long')
    cdef void add_packet(
        self, PacketTable table, long long start, long long length, long long index,
        double start_s, double end_s, double arrival_s
    )

    @cython.locals(reader=WindowBuffer)
    cdef void interrupt(self)


@cython.final
cdef class Sources:
    cdef readonly dict by_number, skips
    cdef readonly long long unscored_samples
    cdef dict _samples

    @cython.locals(packet=Py_ssize_t, stamp=Py_ssize_t, sample='long long', length='long long')
    cdef void push_packets(self, Stamped stamped)

    @cython.locals(channels=int, at=Py_ssize_t, source=OpenStream, values='const float[:, ::1]')
    @cython.locals(stream='const long long[::1]', index='const long long[::1]')
    @cython.locals(time_s='const double[::1]', arrival_s='const double[::1]')
    cpdef void push_samples(self, object samples)

    @cython.locals(source=OpenStream)
    cdef OpenStream _awake(self, long long stream, int channels, double arrival_s, long long samples)


cdef object _ints(object column)
cdef object _times(object column)
cdef object _values(object table)
