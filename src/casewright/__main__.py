from casewright.cli.main import main

main()
