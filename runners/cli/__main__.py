from zoowatch.runners.cli.main import main

main()
