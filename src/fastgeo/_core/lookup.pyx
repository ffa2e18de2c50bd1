"""The path of a single lookup, with no Python code on it. Subclasses supply the rare cases."""

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from fastgeo._core.fields cimport Codes, Field, Hit, StoredField, code_at, codes_in
from fastgeo._core.kernels cimport FG_INVALID, fg_address, kernel
from fastgeo._core.objects cimport parse_object
from fastgeo._core.search cimport Tables
from libc.stdint cimport uint32_t, uint64_t

cnp.import_array()


cdef enum:
    ROWS_IN_FLIGHT = 32
    KEPT_RECORDS = 8192
    KEPT_SELECTIONS = 256


cdef extern from "clock.h":
    double fg_coarse_seconds()


cdef extern from *:
    ctypedef uint64_t volatile_word "volatile uint64_t"


@cython.final
cdef class Selection:
    cdef readonly tuple fields
    cdef readonly dict by_name
    cdef readonly bint needs_addresses
    cdef dict template
    cdef list kept
    cdef uint32_t kept_records[KEPT_RECORDS]
    cdef uint32_t candidates[KEPT_RECORDS]

    def __init__(self, fields):
        self.fields = tuple(fields)
        self.by_name = {field.name: field for field in self.fields}
        self.needs_addresses = "network" in self.by_name
        self.template = dict.fromkeys(self.by_name)
        if len(self.fields) > 2 and all([isinstance(field, StoredField) for field in self.fields]):
            self.kept = [None] * KEPT_RECORDS

    cdef inline dict single_record(self, const Hit *hit):
        """Copying a finished dict is faster than filling one, so a record seen twice running in its place is kept."""
        cdef uint32_t place = hit.record % KEPT_RECORDS
        if self.kept is not None and self.kept_records[place] == hit.record:
            return (<dict>self.kept[place]).copy()
        self.prefetch(hit)
        cdef dict record = self.record(hit)
        if self.kept is not None:
            if self.candidates[place] == hit.record:
                self.kept[place] = record.copy()
                self.kept_records[place] = hit.record
            self.candidates[place] = hit.record
        return record

    cdef inline void prefetch(self, const Hit *hit) noexcept:
        """Asking for every value before using any lets their cache misses overlap."""
        for field in self.fields:
            (<Field>field).prefetch(hit)

    cdef inline dict record(self, const Hit *hit):
        cdef dict record = self.template.copy()  # cheaper than growing a new one
        for field in self.fields:
            value = (<Field>field).value(hit)
            if value is not None:
                record[(<Field>field).name] = value
        return record


cdef class SnapshotBase:
    cdef readonly Tables tables
    cdef readonly object records
    cdef Codes c_records
    cdef dict selections
    cdef list stamps
    cdef volatile_word *words[3]
    cdef uint64_t stamp
    cdef bint overwritten
    cdef object __weakref__

    def __init__(self, Tables tables, records, list stamps, uint64_t stamp):
        self.tables, self.records, self.stamps, self.stamp = tables, records, stamps, stamp
        self.c_records = codes_in(records)
        self.selections = {}
        for number in range(3):
            self.words[number] = <volatile_word *>cnp.PyArray_DATA(stamps[number])

    def is_intact(self):
        return self.stamps_hold()

    def selection(self, key):
        return self.selected(key)

    @cython.final
    cdef inline bint stamps_hold(self) noexcept:
        # Never reset: values cached while the file was wrong would outlive its repair.
        if self.words[0][0] != self.stamp or self.words[1][0] != self.stamp or self.words[2][0] != ~self.stamp:
            self.overwritten = True
        return not self.overwritten

    @cython.final
    cdef inline Selection selected(self, key):
        cdef PyObject *known = PyDict_GetItemWithError(self.selections, key)
        if known != NULL:
            return <Selection>known
        if len(self.selections) >= KEPT_SELECTIONS:  # a service may let each request choose its fields
            self.selections.clear()
        selection = self.selections[key] = Selection(self.fields_for(key))
        return selection

    def rows(self, Selection selection, const uint32_t[:] positions, const fg_address[:] addresses):
        cdef list rows = []
        cdef Hit hits[ROWS_IN_FLIGHT]
        cdef Py_ssize_t start, row, count
        for start in range(0, len(positions), ROWS_IN_FLIGHT):
            count = min(len(positions) - start, <Py_ssize_t>ROWS_IN_FLIGHT)
            for row in range(count):
                self.fill_hit(positions[start + row], &hits[row])
                if addresses is not None:
                    hits[row].address = addresses[start + row]
            for row in range(count):
                selection.prefetch(&hits[row])
            for row in range(count):
                rows.append(selection.record(&hits[row]) if hits[row].record else None)
        return rows

    @cython.final
    cdef inline void fill_hit(self, uint32_t position, Hit *hit) noexcept:
        hit.position = position
        hit.record = code_at(self.c_records, position) if position > FG_INVALID else 0


cdef class SlotBase:
    cdef readonly SnapshotBase snapshot
    cdef double check_seconds
    cdef double next_check

    def __init__(self, SnapshotBase snapshot, double check_seconds):
        self.snapshot = snapshot
        self.check_seconds = check_seconds
        self.next_check = fg_coarse_seconds() + check_seconds

    def swap(self, SnapshotBase snapshot):
        if self.snapshot is not None:
            self.snapshot = snapshot

    def current(self):
        return self.latest()

    @cython.final
    cdef inline SnapshotBase latest(self):
        cdef double now
        if self.check_seconds:
            now = fg_coarse_seconds()
            if now >= self.next_check:
                self.next_check = now + self.check_seconds
                self.refresh()
        if self.snapshot is None:
            raise self.closed_error()
        return self.snapshot


cdef str RAISE = "raise"


cdef class IndexBase:
    cdef readonly SlotBase _slot
    cdef readonly object _key

    def __init__(self, SlotBase slot not None, key):
        self._slot, self._key = slot, key

    def lookup(self, ip, errors=RAISE):
        """The fields of the range that holds `ip`, as a new dict, or None for a miss.

        Raises InvalidAddress if `ip` is not an address; errors="coerce" makes that a miss.
        None, NaN, "" and "-" are always a miss. Safe to call from many threads.

        >>> index.lookup("1.0.0.1")["country"]
        'AU'
        """
        cdef Hit hit
        cdef SnapshotBase snapshot = self.find(ip, errors, &hit)
        record = None
        if hit.record:
            try:
                record = snapshot.selected(self._key).single_record(&hit)
            except ValueError as error:
                if snapshot.stamps_hold():
                    raise snapshot.damage(error) from None
        if snapshot.stamps_hold():
            return record
        self._slot.recover(snapshot)
        return self.lookup(ip, errors)

    def __contains__(self, ip):
        cdef Hit hit
        cdef SnapshotBase snapshot = self.find(ip, RAISE, &hit)
        return hit.record != 0 if snapshot.stamps_hold() else self.lookup(ip) is not None

    @cython.final
    cdef inline SnapshotBase find(self, ip, errors, Hit *hit):
        cdef int family = parse_object(ip, &hit.address)
        if family == FG_INVALID or (errors is not RAISE and errors != "coerce" and errors != RAISE):
            self._reject(ip, errors)
        if self._slot is None:
            raise TypeError("make an Index with Index.open or Index.build")
        cdef SnapshotBase snapshot = self._slot.latest()
        if snapshot.tables.c.rank_nodes == NULL:
            snapshot.tables.count_rows(1)
        snapshot.fill_hit(kernel.search_one(&snapshot.tables.c, family, hit.address), hit)
        return snapshot
