from otel_agent.cli.main import main

main()
