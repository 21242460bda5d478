from vsray.cli import main

main()
