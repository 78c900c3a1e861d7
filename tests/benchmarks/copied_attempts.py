"""What the workers of `intake` do in place of a job. They import it by name."""

import uuid


def copy_of(packed, _, request):
    row = packed.row.replace(b'"JOB"', b'"%s"' % request.key.encode())
    row = row.replace(b'"ID"', b'"%s"' % uuid.uuid4().hex.encode())
    # Pickle would send equal pass runs once if they were one object.
    yield [packed._replace(job=request.key, row=row, passes=bytes(bytearray(packed.passes)))]
