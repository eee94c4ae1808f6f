from multicheck.cli import main

main()
