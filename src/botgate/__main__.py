from botgate.cli import main

main(prog_name="botgate")
