from gpurec.cli import main

main()
