from skysweep.cli import main

main(prog_name="skysweep")
