from stackgen.cli import main

main(prog_name="stackgen")
