from ade_app.cli import main

main()
