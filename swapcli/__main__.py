from swapcli.cli.app import main

main()
