from memindex.cli import main

main()
