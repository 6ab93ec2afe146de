from vqlive.cli import main

main()
