from fastgeo._cli import main

main(prog_name="fastgeo")
