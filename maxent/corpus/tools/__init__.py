"""What particular tools put in their exports, on top of the general readers. Each module knows one tool."""
