from runners.cli.main import main

main()
