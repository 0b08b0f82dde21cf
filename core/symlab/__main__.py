from symlab.cli import main

main()
