"""`python -m fastgeo.build SOURCE...` is `fastgeo build SOURCE...`."""

import sys

from fastgeo._cli import main

if __name__ == "__main__":
    main(["build", *sys.argv[1:]], prog_name="fastgeo")
