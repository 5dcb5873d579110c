from brdemo.cli.main import run

run()
