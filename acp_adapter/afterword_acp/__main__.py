from afterword_acp.cli.main import main

main()
